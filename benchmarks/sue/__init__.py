"""The SUE paper's protocol: training, analysing, and its Tables 2 and 3."""
