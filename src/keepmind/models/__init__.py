"""Language models: the protocol, the providers, and what is learnt of their windows."""
