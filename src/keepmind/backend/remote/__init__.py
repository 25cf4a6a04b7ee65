"""The backend of a store that a server has open, and the form in which its calls travel."""
