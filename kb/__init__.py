"""The shipped knowledge base: .rules files, a topic each."""
