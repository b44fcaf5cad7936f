"""The checks of `sordino validate`, and the child processes that they run in."""
