// witling provides these to the runner of scripts.
declare module "node:*";
declare module "witling-libraries";
