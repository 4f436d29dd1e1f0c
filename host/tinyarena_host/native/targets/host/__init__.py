"""The CPU that this program runs on."""
