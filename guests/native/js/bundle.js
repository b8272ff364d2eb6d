// The host supplies these, so the bundler must not look for them.
export default { external: [/^witling:/] };
