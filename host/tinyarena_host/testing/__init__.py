"""The work behind the pytest plugin. It loads only when a test uses one of the plugin's fixtures or markers."""
