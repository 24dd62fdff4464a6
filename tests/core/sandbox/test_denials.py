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
        ("POST /api/users: permission denied", []),
        ('  cause: Permission denied (os error 13) at path "/h/x/.tmp4c"', ["/h/x/.tmp4c"]),
        ("npm error code EACCES\nnpm error syscall open\nnpm error path /h/.npmrc", ["/h/.npmrc"]),
        ("npm error code ENOENT\nnpm error syscall open\nnpm error path /h/.npmrc", []),
        ("\x1b[0m[ERROR] Could not create local repository at /h/m -> [Help 1]", ["/h/m"]),
        ("Failed to create parent directory '/h/g' when creating directory '/h/g/9'", ["/h/g/9"]),
        (
            "Unable to create config file located at `/h/c`. Please check your permissions.",
            ["/h/c"],
        ),
        ("error: Couldn't load public key /h/.ssh/k: No such file or directory?", ["/h/.ssh/k"]),
        ("error: gpg failed to sign the data", ["~/.gnupg/"]),
        ("\x1b[31mmkdir /h/x\x1b[0m: permission denied", ["/h/x"]),
    ],
)
def test_the_denied_path_is_read_from_each_kind_of_message(output, paths):
    assert [denied.path for denied in denied_paths(output)] == paths


@pytest.mark.parametrize(
    "noise",
    [
        "(process:5): dconf-CRITICAL **: unable to create directory '/h/dconf': Permission denied.",
        "[8:9:1231/2329.2:ERROR:dbus/bus.cc:405] Failed to connect to /run/bus: Permission denied",
        "mktemp: failed to create file via template ‘/h/.pyenv/shims/tmp.XX’: Permission denied",
        "mkdir -p failed for path /h/.config/mpl: [Errno 13] Permission denied: '/h/.config'",
        "WARNING: Error loading config file: open /h/.docker/config.json: permission denied",
        "fatal: unable to get credential storage lock in 1000 ms: Permission denied",
    ],
)
def test_a_denial_that_the_program_gets_past_is_not_blamed(noise):
    assert not list(denied_paths(f"{noise}\nFAILED test_page.py::test_title"))


@pytest.mark.parametrize(
    ("output", "is_folder"),
    [
        ("gg: go install gg: mkdir /h/go/bin/: permission denied", True),
        ("Error: EACCES: permission denied, open '/h/folder/x'", False),
        ("[Errno 13] Permission denied: '/h/x'", None),
        ("    os.mkdir(self, mode)\nPermissionError: [Errno 13] Permission denied: '/h/x'", True),
        ("    open(name, 'w')\nPermissionError: [Errno 13] Permission denied: '/h/x'", False),
    ],
)
def test_a_folder_is_told_from_a_file_where_the_output_allows(output, is_folder):
    assert [denied.is_folder for denied in denied_paths(output)] == [is_folder]


@pytest.mark.parametrize(
    ("output", "action"),
    [
        ('sudo: The "no new privileges" flag is set, which prevents sudo from running', "sudo"),
        ("sudo: /etc/sudo.conf is owned by uid 65534, should be 0", "sudo"),
        ("snap-confine is packaged without necessary permissions", "a snap"),
        ("newuidmap: write to uid_map failed: Operation not permitted", "a rootless container"),
        ("Error: mkdir /run/user/1000/libpod: permission denied", "a rootless container"),
        ("Error: mkdir /h/.local/share/containers: permission denied", "a rootless container"),
        ("bwrap: Failed to make / slave: Operation not permitted", "a sandbox of its own"),
        ("mount: /mnt: permission denied.", "a mount"),
        ("sh: 1: kill: Operation not permitted", "a signal to another process"),
        ("sudo: command not found", None),
    ],
)
def test_what_no_path_would_allow_is_recognised(output, action):
    assert privileged_action(output) == action
