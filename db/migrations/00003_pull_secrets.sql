-- +goose Up

-- A secret with a pull user is that user's password at the image registry that its host names.
ALTER TABLE secrets ADD COLUMN pull_user text NOT NULL DEFAULT '';
