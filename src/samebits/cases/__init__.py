"""What a case is, where cases come from, and how one runs on one adapter."""
