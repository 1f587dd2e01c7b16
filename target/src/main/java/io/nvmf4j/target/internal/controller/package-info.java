/**
 * Controllers, and the subsystems and listeners that they belong to. The control reactor owns all of them. Start at
 * {@link io.nvmf4j.target.internal.controller.Controller}.
 */
package io.nvmf4j.target.internal.controller;
