"""The report's figures.

Most modules turn results into `plots.Plot`s. `chart` makes those into one tidy table and a
description. From these, `draw` makes the files with matplotlib, and plotly.js draws the page.
"""
