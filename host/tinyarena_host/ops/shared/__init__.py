"""What several families of operators have in common."""
