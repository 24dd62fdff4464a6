"""Recognise changelogs, and merge the lines that two sides have added to one."""
