"""Users' data, checked and made plain."""
