"""The backbone that is trained from nothing but the user's corpus."""
