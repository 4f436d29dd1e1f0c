"""What the targets' emulators share."""
