"""From a graph to a `Build`, and what can be learnt from one."""
