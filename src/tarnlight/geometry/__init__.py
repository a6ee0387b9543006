"""What rays and water can hit."""
