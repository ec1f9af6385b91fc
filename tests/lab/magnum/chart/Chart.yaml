apiVersion: v2
name: openstack-cluster
description: Stands for the chart of azimuth-cloud/capi-helm-charts. It has that chart's names and labels, and little else.
version: 0.10.1
