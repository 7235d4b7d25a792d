"""MINT: select yes/no questions by their value of information. Independent of the application domain."""
