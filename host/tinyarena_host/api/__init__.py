"""The public function behind each command. They return what they find, and print nothing."""
