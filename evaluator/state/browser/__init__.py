"""Opens an app's pages in Chromium. It is imported only for a suite that has a `page` check."""
