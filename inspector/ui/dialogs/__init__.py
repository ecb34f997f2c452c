"""The dialogs of the pages. Their widget keys start with `dialog.`, and are cleared when one opens."""
