"""The stages that a reading passes before it is stored: whose it is, when, in which series, and if new."""
