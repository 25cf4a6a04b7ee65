"""A package, so that Playwright's event loop ends with these tests and never meets another test's."""
