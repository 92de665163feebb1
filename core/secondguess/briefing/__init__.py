"""What is sent to those who will not open the dashboard: the report's first page, and a model card's evaluation."""
