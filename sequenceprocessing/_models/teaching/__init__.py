"""Learning with few labels or none: from names, from unlabelled texts, or from another model."""
