"""What a copy is: the policies that draw edits, and the edits that make pixels."""
