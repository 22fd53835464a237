"""From matter to the likelihood of the muons. Everything that infers is built on this."""
