"""Playing policies on chosen levels with chosen partners, and summing up the results."""
