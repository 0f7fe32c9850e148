"""What the classifier and the imputer share: columns on the time grid, and a network that answers at every step."""
