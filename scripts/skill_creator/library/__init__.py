"""Many skills at once, and skills in real use."""
