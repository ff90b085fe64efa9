"""Results as text, tables, figures and exports."""
