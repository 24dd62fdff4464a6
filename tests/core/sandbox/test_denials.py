import pytest

from agentkit.core.sandbox.denials import denied_paths, privileged_action


@pytest.mark.parametrize(
    ("output", "paths"),
    [
        ("sh: 1: cannot create /h/x: Permission denied", ["/h/x"]),
        ("/w/run.sh: line 3: /h/x: Permission denied", ["/h/x"]),
        ("/w/run.sh: 3: cannot create /h/my data/x: Permission denied", ["/h/my data/x"]),
        ("/w/run.sh: 3: tool: Permission denied", []),
        ("mkdir: cannot create directory ‘/h/x’: Read-only file system", ["/h/x"]),
        ("touch: cannot touch '../../x': Permission denied", ["../../x"]),
        ("E   PermissionError: [Errno 13] Permission denied: '/h/a b'", ["/h/a b"]),
        ("PermissionError: [Errno 13] Permission denied: '/w/a' -> '/h/b'", ["/h/b", "/w/a"]),
        ("Error: EACCES: permission denied, mkdir '/h/x'", ["/h/x"]),
        ("    x_test.go:9: open /h/x: permission denied", ["/h/x"]),
        ("error: failed to open `/h/x`\n\nCaused by:\n  Permission denied (os error 13)", ["/h/x"]),
        ("java.io.FileNotFoundException: /h/x (Permission denied)", ["/h/x"]),
        ("java.nio.file.AccessDeniedException: /h/x", ["/h/x"]),
        ("Permission denied @ rb_sysopen - /h/x (Errno::EACCES)", ["/h/x"]),
        ("can't write /h/x: it's Permission denied", ["/h/x"]),
        ("error: could not lock config file /h/.gitconfig: Permission denied", ["/h/.gitconfig"]),
        ("warning: unable to access '/h/x': Permission denied", []),
        ("npm warn EACCES: permission denied, open '/h/x'", []),
        ("""    assert str(error) == "Permission denied: '/etc/x'" """, []),
        ("GET https://example.invalid/a/b: permission denied", []),
        ("/h/x is fine\nPermission denied", []),
    ],
)
def test_the_denied_path_is_read_from_each_kind_of_message(output, paths):
    assert [denied.path for denied in denied_paths(output)] == paths


@pytest.mark.parametrize(
    ("output", "action"),
    [
        ('sudo: The "no new privileges" flag is set, which prevents sudo from running', "sudo"),
        ("sudo: /etc/sudo.conf is owned by uid 65534, should be 0", "sudo"),
        ("snap-confine is packaged without necessary permissions", "a snap"),
        ("newuidmap: write to uid_map failed: Operation not permitted", "a rootless container"),
        ("Error: mkdir /run/user/1000/libpod: permission denied", "a rootless container"),
        ("bwrap: Failed to make / slave: Operation not permitted", "a sandbox of its own"),
        ("mount: /mnt: permission denied.", "a mount"),
        ("sh: 1: kill: Operation not permitted", "a signal to another process"),
        ("sudo: command not found", None),
    ],
)
def test_what_no_path_would_allow_is_recognised(output, action):
    assert privileged_action(output) == action
