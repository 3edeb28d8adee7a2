"""From stored results to statistics over seeds, comparisons, tables and exports."""
