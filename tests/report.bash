# shellcheck shell=bash
# Made-up recordings for the suites of pt-report. tests/unit/mkstream.c explains their lines.

# made FILE [OPTION]...: a recording of process 10, "app", that goes on with the lines on standard input.
# /no/app has main at 0x1100, work at 0x1200 and leaf at 0x1300; /no/lib.so has copy at 0x8100.
made() {
    local lines
    lines=$(cat)
    [[ $'\n'$lines == *$'\n'end* ]] || lines+=$'\nend'
    unit mkstream >"$1" <<-END
	recording ${*:2}
	event 0 cycles
	at 1 10 10 0
	comm app
	map 0x8000 0x1000 /no/lib.so
	symbol 0x8100 0x100 copy
	map 0x1000 0x1000 /no/app
	symbol 0x1100 0x100 main
	symbol 0x1200 0x100 work
	symbol 0x1300 0x100 leaf
	at 100 10 10 0
	$lines
	END
}

# columns NAME,... [ARGUMENT]...: those columns of the tsv report, as "A B; A B".
columns() {
    pt-report --format tsv "${@:2}" | awk -F'\t' -v names="$1" '
        NR == 1 { count = split(names, wanted, ","); for (i = 1; i <= NF; i++) at[$i] = i; next }
        {
            printf "%s", (NR > 2 ? "; " : "")
            for (i = 1; i <= count; i++)
                printf "%s%s", (i > 1 ? " " : ""), (wanted[i] in at ? $at[wanted[i]] : "NO-COLUMN")
        }'
}

# has TEXT PART: fails, showing both, unless TEXT holds PART.
has() {
    [[ $1 == *"$2"* ]] || {
        printf 'missing: %s\nin:      %s\n' "$2" "$1" >&2
        return 1
    }
}

# on_terminal WIDTH COMMAND...: what the command writes to a terminal of that width.
on_terminal() {
    TERM=xterm python3 - "$@" <<'END'
import os, pty, struct, subprocess, sys, fcntl, termios, tty
ours, theirs = pty.openpty()
tty.setraw(theirs)
fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, int(sys.argv[1]), 0, 0))
child = subprocess.Popen(sys.argv[2:], stdout=theirs)
os.close(theirs)
try:
    while data := os.read(ours, 65536):
        sys.stdout.buffer.write(data)
except OSError:
    pass
sys.exit(child.wait())
END
}
