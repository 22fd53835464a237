"""From files to tables of named columns. A format's library is imported only when it is met."""
