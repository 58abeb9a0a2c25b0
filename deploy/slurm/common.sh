# shellcheck shell=sh
# Shared by the hooks beside it, which Slurm starts with no PATH and no arguments.

PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
config=/etc/railsight/railsight.toml
# A site's own PATH, SLURM_CONF or config.
site=/etc/default/railsight-slurm
if [ -r "$site" ]; then
    set -a
    # shellcheck source=/dev/null
    . "$site"
    set +a
fi
export PATH

# Slurm kills a health check after a minute, and so does the agent its hooks.
hook() {
    timeout --kill-after 2 55 railsight slurm "$1" --config "$config"
}

# Slurm discards what its hooks print.
logged_hook() {
    output=$(hook "$1" 2>&1)
    status=$?
    [ -z "$output" ] || printf '%s\n' "$output" | logger --tag "railsight-$1"
    return "$status"
}
