"""What every layer shares: expressions, declarations, tables, errors and display."""
