"""Keys, envelopes and time stamps, and signing a bundle with them."""
