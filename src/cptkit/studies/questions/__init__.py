"""The questions after detection: did anything change, by how much, and in which series?"""
