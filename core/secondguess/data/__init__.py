"""From a file to rows that a model can read: columns, labels and splits."""
