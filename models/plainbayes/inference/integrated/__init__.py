"""Models whose only latent term has one effect a group, with those effects integrated out."""
