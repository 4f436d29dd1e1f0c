"""The rules by which float operators become int8 ones, and the tools that those rules use."""
