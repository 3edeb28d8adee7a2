"""Downloading, importing and exporting data sets. `store/catalog.py` stores them."""
