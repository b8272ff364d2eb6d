// jco provides these when it builds a project.
declare module "wasi:*";
declare module "witling:*";
