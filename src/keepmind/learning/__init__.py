"""Getting facts from what people say: offering suggestions, and having a model read turns."""
