"""The graph that both engines share: types, ops, blocks and programs."""
