site_name: Remote Runner
site_description: Run a folder's training job on another machine as if it ran here.
site_dir: build/site
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # so that reading the manual asks no other host for anything
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}} # the anchors that GitHub makes

nav:
  - Start:
      - index.md
      - installing.md
      - tutorial.md
      - examples.md
      - promises.md
      - status.md
  - Guides:
      - guides/jobs.md
      - guides/environment.md
      - guides/data.md
      - guides/long-jobs.md
      - guides/away.md
      - guides/spot.md
      - guides/metrics.md
      - guides/sweeps.md
      - guides/devices.md
      - guides/dev.md
      - guides/aws.md
      - guides/slurm.md
      - guides/kubernetes.md
      - guides/ci.md
      - guides/python.md
      - guides/migrating.md
  - Troubleshooting: troubleshooting.md
  - Reference:
      - reference/commands.md
      - reference/options.md
      - reference/variables.md
      - reference/json.md
      - reference/python.md
      - glossary.md
  - Contributing:
      - internals/index.md
      - internals/architecture.md
      - internals/promises.md
      - internals/files.md
      - internals/environments.md
      - internals/series.md
      - internals/metrics.md
      - internals/away.md
      - internals/slurm.md
      - internals/kubernetes.md
      - internals/notices.md
      - internals/formats.md
      - internals/building.md
      - internals/testing.md
      - internals/lab.md
      - internals/speed.md
