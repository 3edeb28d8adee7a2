"""Importing the run folders of the authors' code (aks2203/deep-thinking)."""
