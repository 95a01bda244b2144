"""The outlier methods: one file each, in folders by family, listed in the registry."""
