"""Background work on stored readings. Each step is one commit, made under `Packer.lock`.

packer    when to pack the journal, and in which steps
placing   where the readings of one such step go
joining   loose readings into full chunks
janitor   removing what is deleted or old
ageing    which readings are old
upgrade   going over a series once, after format 1 or a salvage
"""
