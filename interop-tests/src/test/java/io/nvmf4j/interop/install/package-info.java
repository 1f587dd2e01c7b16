/**
 * Builds the packages and the libraries, installs them outside the checkout, and uses them as a user would.
 */
package io.nvmf4j.interop.install;
