"""The rule language and its inference engine, built on experta. Tables and facts are supplied as data."""
