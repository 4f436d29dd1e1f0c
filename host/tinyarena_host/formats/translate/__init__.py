"""What the TensorFlow and MindSpore Lite readers share: ways to say a foreign operator in the graph's own."""
