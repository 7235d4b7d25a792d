"""Text and geometry shared by the report, the console and the terminal, and the exports."""
