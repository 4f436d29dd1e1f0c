"""Runs chains of layers a few lines at a time, so that the tensors between them never exist whole.

lines    sees each step as lines of its target, each of which reads some lines of its sources
pools    divides a global pool, so that it can take its input line by line
chains   works out when a chain's steps run, and how many lines each tensor keeps
loops    rewrites a chain as a loop among the steps
search   chooses the chains, and the window, that suit an amount of RAM
costs    estimates what a plan adds to the time, and to the tables
plans    keeps the plans of one program
"""
